// Shows only the rows that have the chosen status and hold every word typed.

const controls = /** @type {HTMLElement} */ (document.querySelector("search"));
const text = /** @type {HTMLInputElement} */ (document.getElementById("text"));
const status = /** @type {HTMLSelectElement} */ (document.getElementById("status"));
const shown = /** @type {HTMLOutputElement} */ (document.getElementById("shown"));

const sections = [...document.querySelectorAll("section")].map((section) => {
  const heading = section.querySelector("h2")?.textContent;
  const rows = [...section.querySelectorAll("tr")].filter((row) => row.dataset.status);
  return { section, rows: rows.map((row) => ({ row, content: `${heading} ${row.textContent}`.toLowerCase() })) };
});

/** @returns {void} */
function filter() {
  const words = text.value.toLowerCase().split(/\s+/);
  let visible = 0;
  let total = 0;
  for (const { section, rows } of sections) {
    const before = visible;
    for (const { row, content } of rows) {
      const hasStatus = status.value === "" || status.value === row.dataset.status;
      const matches = hasStatus && words.every((word) => content.includes(word));
      row.hidden = !matches;
      visible += Number(matches);
    }
    section.hidden = visible === before;
    total += rows.length;
  }
  shown.value = `${visible} of ${total} shown`;
}

controls.addEventListener("input", filter);
controls.hidden = false;
filter();
