// The bundle is committed, so that installing kernelkit needs no Node. Its first line holds a hash
// of its sources, by which tests/notebook/test_widget.py notices a build that is out of date.
import { createHash } from "node:crypto";
import { readFileSync, readdirSync } from "node:fs";
import { build } from "esbuild";

const hash = createHash("sha256");
for (const name of ["build.js", ...readdirSync("src").sort().map((file) => `src/${file}`)]) {
  hash.update(readFileSync(name, "utf8").replaceAll("\r\n", "\n"));
}
const banner = `/* Built by \`npm run build\` in labextension/. Sources: ${hash.digest("hex")} */`;

await build({
  entryPoints: ["src/widget.ts", "src/widget.css"],
  outdir: "../kernelkit/notebook/built",
  bundle: true,
  format: "esm",
  target: "es2022",
  banner: { js: banner, css: banner },
});
