import { createSHA256, md5, sha256 } from "hash-wasm";

console.log(await sha256("abc"), await md5("abc"));
const hasher = await createSHA256();
for (const length of [0, 1, 63, 20000]) console.log(hasher.init().update(new Uint8Array(length).fill(7)).digest());
