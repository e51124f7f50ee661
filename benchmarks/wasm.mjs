// Compares the WebAssembly build with Bergamot's, under Node. Needs `make wasm peers`.
//
//   node benchmarks/wasm.mjs test.en model.int8.safetensors export/bergamot
//
// They take turns on one thread each, and a ratio compares figures of the same round.
import { readFileSync, readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { load } from "../build/wasm/halfpint.mjs";
import bergamot from "./peers/run_wasm.cjs";

const ROUNDS = 5;
const built = (path) => fileURLToPath(new URL(`../build/${path}`, import.meta.url));
const peer = built("peers/wasm/node_modules/@browsermt/bergamot-translator");

const [textPath, modelPath, exportFolder] = process.argv.slice(2);
const text = readFileSync(textPath, "utf8").trim();
const ours = await load(readFileSync(modelPath));
const theirs = await bergamot.load(peer, exportFolder, { "ssplit-mode": "sentence" });
const inFolder = (folder) => readdirSync(folder).map((name) => `${folder}/${name}`);
const systems = {
  halfpint: {
    translate: () => ours.translate(text.split("\n")),
    engine: [built("wasm/halfpint.mjs"), built("wasm/halfpint.wasm")],
    model: [modelPath],
    speeds: [],
  },
  Bergamot: {
    translate: () => theirs.translate(text),
    engine: inFolder(`${peer}/worker`),
    model: inFolder(exportFolder).filter((path) => /\.(bin|spm)$/.test(path)),
    speeds: [],
  },
};

for (let round = -1; round < ROUNDS; ++round) {
  for (const system of Object.values(systems)) {
    const start = performance.now();
    await system.translate();
    // The first round lets the optimizing compiler finish.
    if (round >= 0) system.speeds.push((1000 * text.split(/\s+/).length) / (performance.now() - start));
  }
}
await theirs.close();

function medianAndRange(values, digits) {
  const sorted = values.toSorted((a, b) => a - b).map((value) => value.toFixed(digits));
  return `${sorted[sorted.length >> 1]} (${sorted[0]} to ${sorted.at(-1)})`;
}

function megabytes(paths) {
  const total = (encode) => paths.reduce((sum, path) => sum + encode(readFileSync(path)).length, 0);
  return [(bytes) => bytes, gzipSync].map((encode) => (total(encode) / 1e6).toFixed(2)).join(", ");
}

console.log("| engine | words/s | halfpint × | engine MB, gzipped | with the model |\n|---|---|---|---|---|");
for (const [name, { speeds, engine, model }] of Object.entries(systems)) {
  const ratios = speeds.map((speed, round) => systems.halfpint.speeds[round] / speed);
  const cells = [name, medianAndRange(speeds, 0), medianAndRange(ratios, 2), megabytes(engine), megabytes([...engine, ...model])];
  console.log(`| ${cells.join(" | ")} |`);
}
