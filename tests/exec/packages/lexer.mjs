import { init, parse } from "es-module-lexer";

await (typeof init === "function" ? init() : init);
console.log(parse(`import a, { b } from "x"; export const c = await import("y"); ${"// more\n".repeat(50000)}`));
try {
  parse("import 'unclosed");
} catch (error) {
  console.log(`${error}`);
}
