import draco from "draco3d";

const [encoding, decoding] = [await draco.createEncoderModule({}), await draco.createDecoderModule({})];
const [builder, mesh, encoded] = [new encoding.MeshBuilder(), new encoding.Mesh(), new encoding.DracoInt8Array()];
builder.AddFacesToMesh(mesh, 2, new Uint32Array([0, 1, 2, 0, 2, 3]));
builder.AddFloatAttributeToMesh(mesh, encoding.POSITION, 4, 3, new Float32Array([0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0.5]));
const length = new encoding.Encoder().EncodeMeshToDracoBuffer(mesh, encoded);
const bytes = Int8Array.from({ length }, (_, n) => encoded.GetValue(n));
const [buffer, decoded] = [new decoding.DecoderBuffer(), new decoding.Mesh()];
buffer.Init(bytes, length);
console.log(length, new decoding.Decoder().DecodeBufferToMesh(buffer, decoded).ok(), decoded.num_faces());
