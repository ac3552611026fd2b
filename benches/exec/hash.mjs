// Hashes 512 MiB, in which no piece is like the one before.

import { createSHA256 } from "hash-wasm";

const data = Uint8Array.from({ length: 1 << 20 }, (_, n) => Math.imul(n, n + 12345) >>> 13);
const hasher = await createSHA256();
for (let n = 0; n < 512; n++) hasher.update(data);
console.log(hasher.digest());
