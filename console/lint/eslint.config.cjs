const { recommended } = require("@eslint/js").configs;

// tsc knows the browser's globals, and finds any name that is not defined.
module.exports = [recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
