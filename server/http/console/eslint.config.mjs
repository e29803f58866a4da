// This file is .mjs because the build embeds every .js file here.
import js from "@eslint/js";
import globals from "globals";

const markupParsers = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, Chart: "readonly", dagre: "readonly" } },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 120],
      "no-restricted-properties": ["error", ...markupParsers.map((property) => ({ property, message: "Use dom.js." }))],
      "no-shadow": "error",
      "no-unused-expressions": "error",
      "prefer-const": "error",
    },
  },
];
