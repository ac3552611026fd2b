import { ZSTDDecoder } from "zstddec";

const decoder = new ZSTDDecoder();
await decoder.init();
const frame = Buffer.from("28b52ffd242f6500003068656c6c6f2001000295225ab1761b", "hex");
console.log(Buffer.from(decoder.decode(frame)).toString());
if (process.argv[2] === "bug") console.log(decoder.decode(Buffer.from("this is not a frame")).length);
