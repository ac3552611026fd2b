import Yoga from "yoga-layout";

const root = Yoga.Node.create();
root.setWidth(300);
root.setFlexDirection(Yoga.FLEX_DIRECTION_ROW);
for (let n = 0; n < 3; n++) {
  const child = Yoga.Node.create();
  child.setFlexGrow(n);
  child.setMeasureFunc(() => ({ width: 10 * n, height: 7.5 }));
  root.insertChild(child, n);
}
root.calculateLayout(undefined, undefined);
console.log([0, 1, 2].map((n) => root.getChild(n).getComputedLayout()));
root.freeRecursive();
