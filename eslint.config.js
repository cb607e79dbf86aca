import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

const FRONTEND_DIRECTORY = "custom_components/visitor_detection/frontend";

// These files predate the linter. Every other file is checked: do not extend the list.
const EXEMPT_FILES = [
  "actions.js",
  "calendar.js",
  "callers.js",
  "calls.js",
  "card.js",
  "editor.js",
  "format.js",
  "history.js",
  "homes.js",
  "links.js",
  "panel.js",
  "parts.js",
  "periods.js",
  "quality.js",
  "register.js",
  "report-form.js",
  "sheet.js",
  "status.js",
  "strategy.js",
  "styles.js",
  "subscription.js",
  "timeline.js",
  "vendor/lit.js",
  "visit-form.js",
  "visits.js",
  "weeks.js",
  "words.js",
];

export default defineConfig([
  globalIgnores([
    ".*/",
    "build/",
    "dist/",
    ...EXEMPT_FILES.map((name) => `${FRONTEND_DIRECTORY}/${name}`),
  ]),
  {
    extends: [js.configs.recommended],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ["error", "smart"],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "one-var": ["error", "never"],
      "prefer-const": "error",
    },
  },
]);
