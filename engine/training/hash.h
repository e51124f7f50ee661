#pragma once

namespace halfpint::training {
namespace {

// Scrambles a 32-bit integer, or a vector of them, with MurmurHash3's finalizer.
template <class Bits>
inline Bits hash(Bits x) {
  x = (x ^ x >> 16) * 0x85EBCA6Bu;
  x = (x ^ x >> 13) * 0xC2B2AE35u;
  return x ^ x >> 16;
}

}  // namespace
}  // namespace halfpint::training
