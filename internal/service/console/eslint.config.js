import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", { code: 120 }],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-nested-ternary": "error",
      "no-restricted-syntax": ["error", {
        selector: ":matches(VariableDeclarator, AssignmentExpression):has(> ArrayPattern) > ArrayExpression",
        message: "Give each variable a statement of its own.",
      }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
