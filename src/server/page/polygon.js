// The geometry of masks. A point is [x, y], and a polygon is a list of its corners.

const { hypot, min, max } = Math;

export const distance = (a, b) => hypot(a[0] - b[0], a[1] - b[1]);
/** Keeps a point on the frame, and rounds it to a fraction of a pixel of the largest frame. */
export const onFrame = (point) => point.map((part) => Math.round(min(max(part, 0), 1) * 1e5) / 1e5);
/** Returns the edges as pairs of corners. Edge N starts at corner N. */
export const edges = (polygon) => polygon.map((corner, at) => [corner, polygon[(at + 1) % polygon.length]]);
export const centreOf = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

/** Returns whether the polygon's outline winds round the point. */
export function contains(polygon, [x, y]) {
  let turns = 0;
  for (const [[ax, ay], [bx, by]] of edges(polygon)) {
    if (ay > y !== by > y && x < ax + ((y - ay) / (by - ay)) * (bx - ax)) turns += Math.sign(by - ay);
  }
  return turns !== 0;
}

/** Moves a polygon by `offset`, or as far as the frame allows, so that it keeps its shape. */
export function shifted(polygon, offset) {
  const allowed = offset.map((by, axis) => {
    const parts = polygon.map((corner) => corner[axis]);
    return min(max(by, -min(...parts)), 1 - max(...parts));
  });
  return polygon.map(([x, y]) => onFrame([x + allowed[0], y + allowed[1]]));
}

export function withCornerShifted(polygon, index, offset) {
  return polygon.map((corner, at) => (at === index ? onFrame([corner[0] + offset[0], corner[1] + offset[1]]) : corner));
}

/** Adds a corner in the middle of an edge. Its index is the edge's plus one. */
export function withEdgeSplit(polygon, edge) {
  return [...polygon.slice(0, edge + 1), onFrame(centreOf(edges(polygon)[edge])), ...polygon.slice(edge + 1)];
}
