// Binds libhalfpint's C interface to JavaScript. halfpint.d.mts documents what it exports.

const ERRNO_NOT_SUPPORTED = 52;
const OPTIONS_WORDS = 14; // The size of `halfpint_options`, on wasm32.
const encoder = new TextEncoder();
const decoder = new TextDecoder();
let bundledModule;

export async function load(bytes, { wasm, ...options } = {}) {
  if (!isBytes(bytes)) throw new TypeError("load takes the model file's bytes, as a Uint8Array.");
  const file = toUint8Array(bytes).slice(); // The caller may reuse its buffer while this waits.
  const module = wasm
    ? await compile(wasm)
    : (bundledModule ??= await compile(new URL("halfpint.wasm", import.meta.url)));
  return new Model(await Library.instantiate(module), file, options);
}

class Model {
  #library;
  #model;

  constructor(library, bytes, { dtype = "auto", beam = 1, batchSize = 32, shortlist = true }) {
    for (const [name, count] of Object.entries({ beam, batchSize })) {
      if (count < 1 || count !== (count | 0))
        throw new RangeError(`${name} must be a whole number from 1 up, not ${count}.`);
    }
    this.#library = library;
    this.#model = library.call("halfpint_open_memory", (copy) => {
      const options = new Uint32Array(OPTIONS_WORDS);
      options.set([copy(toCString(dtype)), 0, 0, beam, batchSize, shortlist ? 0 : 1]);
      return [copy(bytes), bytes.length, copy(toUint8Array(options))];
    });
    this.sourceLanguage = library.read(library.exports.halfpint_source_language(this.#model));
    this.targetLanguage = library.read(library.exports.halfpint_target_language(this.#model));
  }

  translate(sentences, { to } = {}) {
    if (!this.#library) throw new Error("the model is closed.");
    if (typeof sentences === "string")
      throw new TypeError("translate takes an array of sentences, not one string.");
    const lines = [...sentences].map((sentence) => {
      if (typeof sentence !== "string") throw new TypeError("a sentence must be a string.");
      return sentence.replace(/\r\n|[\r\n\0]/g, " "); // C would take these for the end of it.
    });
    const translation = this.#library.call("halfpint_translate_to", (copy) => [
      this.#model,
      copy(toCString(lines.join("\n"))),
      copy(toCString(to ?? "")),
    ]);
    return this.#library.take(translation).split("\n").slice(0, lines.length);
  }

  close() {
    this.#library = undefined;
  }
}

// One instance of the WebAssembly module. Its memory cannot shrink, so each model gets its own,
// and the garbage collector frees the two together.
class Library {
  static async instantiate(module) {
    const library = new Library();
    // The C library asks for an environment and for files. The engine needs neither.
    const system = {
      environ_sizes_get: (count, size) => {
        library.#words[count >>> 2] = library.#words[size >>> 2] = 0;
        return 0;
      },
      environ_get: () => 0,
    };
    const imports = {};
    for (const { module: namespace, name } of WebAssembly.Module.imports(module))
      (imports[namespace] ??= {})[name] = system[name] ?? (() => ERRNO_NOT_SUPPORTED);
    library.exports = (await WebAssembly.instantiate(module, imports)).exports;
    library.exports._initialize();
    return library;
  }

  // Calls a C function whose last parameter is `error`, and throws that error if there is one.
  // `makeArguments` gets a function that copies bytes into the memory, for the time of the call.
  call(name, makeArguments) {
    const copies = [];
    const copy = (bytes) => {
      const address = this.exports.malloc(bytes.length + 1);
      if (!address) throw new RangeError("out of memory. Use a smaller model, or less text.");
      copies.push(address);
      this.#bytes.set(bytes, address);
      return address;
    };
    try {
      const error = copy(new Uint8Array(4));
      const result = this.exports[name](...makeArguments(copy), error);
      if (result) return result;
      throw new Error(this.take(this.#words[error >>> 2]) || "out of memory.");
    } finally {
      for (const address of copies) this.exports.free(address);
    }
  }

  read(address) {
    const bytes = this.#bytes;
    return address ? decoder.decode(bytes.subarray(address, bytes.indexOf(0, address))) : "";
  }

  // Reads a string that the library returned, and frees it.
  take(address) {
    const text = this.read(address);
    this.exports.free(address);
    return text;
  }

  // A view ends when the memory grows, so none is kept.
  get #bytes() {
    return new Uint8Array(this.exports.memory.buffer);
  }

  get #words() {
    return new Uint32Array(this.exports.memory.buffer);
  }
}

async function compile(source) {
  if (isBytes(source)) return WebAssembly.compile(source);
  if (String(source).startsWith("file:")) {
    const nodeModule = "node:fs/promises"; // A bundler would try to follow a literal.
    const { readFile } = await import(/* webpackIgnore: true */ /* @vite-ignore */ nodeModule);
    return WebAssembly.compile(await readFile(new URL(source)));
  }
  const response = await fetch(source);
  if (!response.ok)
    throw new Error(`${source} gave status ${response.status}. Give its URL as \`wasm\`.`);
  return WebAssembly.compile(await response.arrayBuffer());
}

function isBytes(value) {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

function toUint8Array(bytes) {
  return new Uint8Array(bytes.buffer ?? bytes, bytes.byteOffset, bytes.byteLength);
}

function toCString(text) {
  return encoder.encode(`${text}\0`);
}
