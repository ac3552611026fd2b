import { get_encoding } from "tiktoken";

const gpt2 = get_encoding("gpt2");
const tokens = gpt2.encode_ordinary("hello wörld");
console.log(tokens, Buffer.from(gpt2.decode(tokens)).toString());
if (process.argv[2] === "bug") {
  try {
    gpt2.decode(new Uint32Array([999999]));
  } catch {
    // As a test of bad input does.
  }
  gpt2.decode(tokens);
}
gpt2.free();
