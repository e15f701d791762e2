// Searches a row's codes and words, ignoring case and accents. All punctuation counts as the same separator.
const DATES = /\b(19|20)\d\d(-\d\d?){2}(?!\d)|\b(\d\d?-){2}(19|20)\d\d\b/g;
const normalizeText = (text) =>
  text
    .normalize("NFKD")
    .toUpperCase()
    .replace(/\p{M}/gu, "")
    .replace(/[^\p{L}\p{N}]+/gu, "-");
const removeSeparators = (text) => text.replaceAll("-", "");
const keepDigitSeparators = (text) => text.replace(/(?<!\d)-|-(?!\d)/g, "");

// Returns whether the normalized `text` contains the normalized `query`. A separator is significant in two cases:
// at either end of `query` (-03- finds bay 03, not level 03), and between digits if both strings separate their
// digits (1-11 does not find A-11-1). Otherwise it is ignored, so HDMU-262346 finds HDMU2623465.
function containsQuery(text, query) {
  const compactQuery = removeSeparators(query),
    compactText = removeSeparators(text);
  if (text.includes(query) || (compactText && compactText === compactQuery)) return true;
  if (query.startsWith("-") || query.endsWith("-")) return false;
  return /\d-\d/.test(query) && /\d-\d/.test(text)
    ? keepDigitSeparators(text).includes(keepDigitSeparators(query))
    : compactText.includes(compactQuery);
}

// `listSearchTexts(row)` returns the code first. Dates in the other texts match only if `input` has a year.
function buildSearchPredicate(input, listSearchTexts) {
  const query = normalizeText(input.trim()),
    hasYear = /(19|20)\d\d/.test(query);
  if (!query) return () => true;
  return (row) => {
    row.texts ??= listSearchTexts(row).filter(Boolean).map(normalizeText);
    return row.texts.some((text, index) => containsQuery(index && !hasYear ? text.replace(DATES, "") : text, query));
  };
}
