import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

const message = "Saved data may come from an untrusted notebook. Build elements with make().";
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default defineConfig({ ignores: ["lib"] }, js.configs.recommended, ts.configs.strict, {
  rules: {
    "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message }))],
  },
});
