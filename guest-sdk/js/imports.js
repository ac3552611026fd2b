// The guest SDK's interface as a module, for glue that imports each of a guest's import modules by name.
//
// Such a module cannot know whose memory an address is in, so these let the guest run and hear nothing. `proviso exec`
// and `Run` give an instance their own in place of them.

function ignore() {}

/** @returns {bigint} */
export function random() {
  return crypto.getRandomValues(new BigUint64Array(1))[0];
}

export {
  ignore as declare,
  ignore as event,
  ignore as guide,
  ignore as hit,
  ignore as panic,
  ignore as "setup-complete",
  ignore as setupComplete,
};
