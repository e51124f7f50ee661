// Runs the model off the page's thread, so that typing never waits for it.
import { load } from "../../build/wasm/halfpint.mjs";

let loading;

onmessage = async ({ data: { file, text, to } }) => {
  if (file) loading = file.arrayBuffer().then((bytes) => load(bytes));
  let model, reply;
  try {
    model = await loading;
    const start = performance.now();
    reply = {
      text: model.translate(text.split("\n"), { to }).join("\n"),
      milliseconds: performance.now() - start,
      from: model.sourceLanguage,
      to: to || model.targetLanguage,
    };
  } catch (error) {
    reply = { error: error.message };
  }
  postMessage({ ...reply, hasChoice: model?.targetLanguage === "mul" });
};
