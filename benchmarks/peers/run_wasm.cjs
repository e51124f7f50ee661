// Translates stdin in Bergamot's WebAssembly build. Arguments: its package's folder, and an export.
const fs = require("node:fs");
const path = require("node:path");
const { Worker } = require("node:worker_threads");

async function load(packageFolder, exportFolder, config = {}) {
  const file = (prefix) =>
    fs.readFileSync(path.join(exportFolder, fs.readdirSync(exportFolder).find((name) => name.startsWith(prefix))));

  // The package's front end would fetch an index of models, and its worker is CommonJS in a
  // package that claims not to be. So the worker's source is run directly.
  const script = path.resolve(packageFolder, "worker/translator-worker.js");
  const preamble = `__filename = ${JSON.stringify(script)}; __dirname = ${JSON.stringify(path.dirname(script))};`;
  const worker = new Worker(preamble + fs.readFileSync(script, "utf8"), { eval: true, stdout: true });

  const call = (name, ...args) =>
    new Promise((resolve, reject) => {
      worker.once("message", ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result)));
      worker.postMessage({ id: 1, name, args });
    });

  const pair = { from: "source", to: "target" };
  await call("initialize", {});
  await call("loadTranslationModel", pair, { model: file("model."), shortlist: file("lex."), vocabs: [file("vocab.")], config });
  return {
    async translate(text) {
      const [response] = await call("translate", { models: [pair], texts: [{ text, html: false, qualityScores: false }] });
      return response.target.text;
    },
    close: () => worker.terminate(),
  };
}

module.exports = { load };

if (require.main === module) {
  load(...process.argv.slice(2)).then(async (model) => {
    process.stdout.write(await model.translate(fs.readFileSync(0, "utf8")));
    await model.close();
  });
}
