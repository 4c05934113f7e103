const [words, fate, count] = ["words", "fate", "count"].map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll("#history details")].map((row) => [row, row.textContent.toLowerCase()]);

function filter() {
  const wanted = words.value.toLowerCase();
  for (const [row, text] of rows) {
    row.hidden = !text.includes(wanted) || (fate.value !== "" && row.className !== fate.value);
  }
  count.value = `${rows.filter(([row]) => !row.hidden).length} of ${rows.length}`;
}

words.addEventListener("input", filter);
fate.addEventListener("input", filter);
filter();
