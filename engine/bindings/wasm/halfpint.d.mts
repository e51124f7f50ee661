export interface LoadOptions {
  /** The default is int8 for a binarized file, and fp32 for others. */
  dtype?: "auto" | "int8" | "bf16" | "fp32";
  /** The beam size, up to 64. The default, 1, is greedy search. */
  beam?: number;
  /** The most sentences that are decoded at a time. The default is 32. */
  batchSize?: number;
  /** `false` searches the whole vocabulary, even if the model has a shortlist. */
  shortlist?: boolean;
  /** The URL or the bytes of halfpint.wasm, if it is not beside this module. */
  wasm?: string | URL | Uint8Array | ArrayBuffer;
}

export interface TranslateOptions {
  /** The target language, such as "de". A model with several targets needs it. */
  to?: string;
}

export interface Model {
  /** These are language codes. "mul" means several, and "und" that the file does not say. */
  readonly sourceLanguage: string;
  readonly targetLanguage: string;
  /** Returns one translation per sentence, in order. It blocks, so a page calls it in a worker. */
  translate(sentences: Iterable<string>, options?: TranslateOptions): string[];
  /** Lets go of the model's memory. So does dropping all references to it. */
  close(): void;
}

/** Loads a model from its file's bytes, which are not needed afterwards. */
export function load(bytes: Uint8Array | ArrayBuffer, options?: LoadOptions): Promise<Model>;
