// Added to a report page by the tests: works its filter, and leaves what was visible in an attribute.

const text = /** @type {HTMLInputElement} */ (document.getElementById("text"));
const status = /** @type {HTMLSelectElement} */ (document.getElementById("status"));

/**
 * @param {string} selector
 * @returns {Element[]}
 */
function visible(selector) {
  return [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
}

/**
 * @param {[string, string]} filter The text to type and the status to choose.
 * @returns {object}
 */
function view(filter) {
  [text.value, status.value] = filter;
  text.dispatchEvent(new Event("input", { bubbles: true }));
  return {
    headings: visible("h2").map((heading) => heading.textContent),
    rows: visible("tbody tr").map((row) => [...row.children].map((cell) => cell.textContent)),
    shown: visible("output")[0]?.textContent,
  };
}

/** @type {[string, string][]} */
const filters = JSON.parse(document.getElementById("filters")?.textContent ?? "[]");
const seen = {
  title: document.title,
  links: document.querySelectorAll("[src], [href]").length,
  views: filters.map(view),
};
const bytes = [...new TextEncoder().encode(JSON.stringify(seen))];
document.body.dataset.seen = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
