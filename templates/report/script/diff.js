// Marks where two texts differ.

const DIFF_WORDS = 2000;

/**
 * Returns both texts, with the words outside their longest common subsequence marked.
 * @param {string} before
 * @param {string} after
 * @returns {[Content[], Content[]]}
 */
function markDifferences(before, after) {
  const a = before.split(/(\s+)/);
  const b = after.split(/(\s+)/);
  if (a.length > DIFF_WORDS || b.length > DIFF_WORDS) return [[before], [after]];
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  const left = [];
  const right = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (a[i] === b[j]) { left.push(a[i++]); right.push(b[j++]); }
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) left.push(el("del", {}, a[i++]));
    else right.push(el("ins", {}, b[j++]));
  }
  return [left, right];
}
