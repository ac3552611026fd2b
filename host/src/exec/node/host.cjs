// The guest SDK's imports. The replay hears the guest's assertions, so here they do nothing.

const ignore = () => {};

exports.hit = ignore;
exports.declare = ignore;
exports.guide = ignore;
exports.event = ignore;
exports["setup-complete"] = ignore;
exports.setupComplete = ignore;
exports.panic = ignore;
exports.random = () => require("node:crypto").randomBytes(8).readBigUInt64LE();
