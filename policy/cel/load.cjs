// Most sidecars have no CEL rule. Loading CEL only for the first rule saves 3% of their idle memory and 10% of the CPU
// of their start. This file is CommonJS since the judge cannot await an import.
exports.loadCel = () => require("./condition.ts");
