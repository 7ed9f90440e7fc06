/** @file The search box. It matches the words of a name in any order, without accents, and by prefix or initial. */

const MAX_SUGGESTIONS = 8;
/** The letters that Unicode does not decompose into a base letter and an accent. */
const BASE_LETTERS = { ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ħ: "h", ß: "ss", æ: "ae", œ: "oe", þ: "th" };
/** The conventional ASCII transliterations, as in Mueller for Müller. */
const TRANSLITERATIONS = { ä: "ae", ö: "oe", ü: "ue", ø: "oe", å: "aa" };
const VARIANT_SEPARATOR = "\t";

/** The quality of a match, from the best. */
const MatchRank = Object.freeze({
  EXACT: 0,
  SAME_IGNORING_CASE: 1,
  SAME_WORDS: 2,
  SAME_WORDS_IGNORING_ACCENTS: 3,
  WORD_SUBSET: 4,
  PREFIX: 5,
  INITIAL: 6,
  SUBSTRING: 7,
  NONE: Infinity,
});

/** Return `text` in lower case, with composed accents. */
const foldCase = (text) => text.normalize("NFC").toLowerCase();

/** Return `text` in lower case, without accents and apostrophes. */
const foldAccents = (text) =>
  text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/[\p{M}'’]/gu, "")
    .replace(/[øłđðıħßæœþ]/g, (letter) => BASE_LETTERS[letter]);

/** Return the runs of letters and digits in `text`. */
const splitWords = (text) => text.split(/[^\p{L}\p{N}]+/u).filter(Boolean);

/** Return the folded variants of a name, joined by VARIANT_SEPARATOR. */
function buildSearchKey(name) {
  const isAsciiWithoutApostrophe = !/[^ -&(-~]/.test(name);
  if (isAsciiWithoutApostrophe) return name.toLowerCase();
  const transliterated = foldCase(name).replace(/[äöüøå]/g, (letter) => TRANSLITERATIONS[letter]);
  return [...new Set([foldAccents(name), foldAccents(transliterated)])].join(VARIANT_SEPARATOR);
}

const searchKeyCache = {};

/** Return the search key of each entity of a kind. The keys are built on the first search. */
function getSearchKeys(kind) {
  searchKeyCache[kind] ??= pageData.kinds[kind].names.map(buildSearchKey);
  return searchKeyCache[kind];
}

/** Return the MatchRank of the weakest rule that is needed to pair each query word with its own word of the name. */
function rankWords(queryWords, nameWords) {
  const hasFullWordMatch = queryWords.some((word) => word.length > 1 && nameWords.includes(word));
  const rules = [
    [MatchRank.WORD_SUBSET, (queryWord, nameWord) => nameWord === queryWord],
    [MatchRank.PREFIX, (queryWord, nameWord) => nameWord.startsWith(queryWord)],
    [MatchRank.INITIAL, (queryWord, nameWord) => hasFullWordMatch && nameWord === queryWord[0]],
    [MatchRank.SUBSTRING, (queryWord, nameWord) => queryWords.length === 1 && nameWord.includes(queryWord)],
  ];
  const unpairedNameWords = [...nameWords];
  let unpairedQueryWords = queryWords;
  for (const [rank, isMatch] of rules) {
    unpairedQueryWords = unpairedQueryWords.filter((queryWord) => {
      const index = unpairedNameWords.findIndex((nameWord) => isMatch(queryWord, nameWord));
      if (index >= 0) unpairedNameWords.splice(index, 1);
      return index < 0;
    });
    if (unpairedQueryWords.length) continue;
    const hasSameWords = rank === MatchRank.WORD_SUBSET && !unpairedNameWords.length;
    return hasSameWords ? MatchRank.SAME_WORDS_IGNORING_ACCENTS : rank;
  }
  return MatchRank.NONE;
}

/** Return the MatchRank of a name and its search key for the text `query`, whose folded words are `queryWords`. */
function rankName(name, searchKey, query, queryWords) {
  if (name === query) return MatchRank.EXACT;
  if (!queryWords.length) return name.includes(query) ? MatchRank.SUBSTRING : MatchRank.NONE;
  if (!queryWords.some((word) => searchKey.includes(word))) return MatchRank.NONE;
  const variants = searchKey.split(VARIANT_SEPARATOR);
  const rank = Math.min(...variants.map((variant) => rankWords(queryWords, splitWords(variant))));
  if (rank !== MatchRank.SAME_WORDS_IGNORING_ACCENTS) return rank;
  if (foldCase(name) === foldCase(query)) return MatchRank.SAME_IGNORING_CASE;
  const sortWords = (text) => splitWords(foldCase(text)).sort().join();
  return sortWords(name) === sortWords(query) ? MatchRank.SAME_WORDS : rank;
}

/** Return the entities that match `text`, as pairs of a kind and a code, by MatchRank and then by kind and code. */
function searchEntities(text) {
  const query = text.trim();
  if (!query) return [];
  const queryWords = splitWords(foldAccents(query));
  const matches = [];
  for (const kind of Object.keys(pageData.kinds)) {
    const codeWithId = kind === PERSON ? getKeys(kind).indexOf(query) : NULL_CODE;
    getSearchKeys(kind).forEach((searchKey, code) => {
      const rank = code === codeWithId ? MatchRank.EXACT : rankName(getName(kind, code), searchKey, query, queryWords);
      if (rank !== MatchRank.NONE) matches.push({ rank, kind, code });
    });
  }
  return matches.sort((left, right) => left.rank - right.rank).map(({ kind, code }) => [kind, code]);
}

/** Return the elements of the suggestion list for `query`: the number of matches, and links to the best of them. */
function renderSuggestions(query) {
  const matches = searchEntities(query);
  const suggestions = matches
    .slice(0, MAX_SUGGESTIONS)
    .map((entity) => [getViewHash(...entity), getName(...entity), describeEntity(...entity)]);
  if (matches.length > MAX_SUGGESTIONS) {
    suggestions.push([`#search/${encodeURIComponent(query)}`, `Show all ${formatNumber(matches.length)}`, ""]);
  }
  const status = matches.length
    ? formatCount(matches.length, "match", "matches")
    : `No match. ${pageData.truncationNotice}`;
  const options = suggestions.map(([href, name, description], index) => {
    const attributes = { href, role: "option", id: `suggestion-${index}`, tabindex: -1 };
    return createHtml("a", attributes, name, " ", createHtml("small", {}, description));
  });
  return [createHtml("p", { class: "note", role: "status" }, status), ...options];
}

/** Register the handlers of the search box and its suggestion list. */
function initializeSearch() {
  const input = getElement("search");
  const list = getElement("suggestions");
  const getOptions = () => [...list.querySelectorAll("a")];
  let selectedIndex = 0;

  /** Select an option. An index beyond either end wraps around. */
  function selectOption(index) {
    const options = getOptions();
    selectedIndex = (index + options.length) % options.length;
    options.forEach((option, optionIndex) => option.setAttribute("aria-selected", optionIndex === selectedIndex));
    input.setAttribute("aria-activedescendant", `suggestion-${selectedIndex}`);
  }

  /** Show or hide the list. */
  function setExpanded(isExpanded) {
    list.hidden = !isExpanded;
    input.setAttribute("aria-expanded", isExpanded);
  }

  input.oninput = input.onfocus = () => {
    list.replaceChildren(...renderSuggestions(input.value));
    selectOption(0);
    setExpanded(Boolean(input.value.trim()));
  };
  input.onkeydown = (event) => {
    if (event.key === "Escape") setExpanded(false);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    selectOption(selectedIndex + step);
  };
  input.onblur = () => setExpanded(false);
  // Otherwise the input loses the focus, and the list closes before the click.
  list.onmousedown = (event) => event.preventDefault();
  list.onclick = () => input.blur();
  getElement("search-form").onsubmit = (event) => {
    event.preventDefault();
    getOptions()[selectedIndex]?.click();
  };
}
