// Sorts a table by the clicked column, best first. Cells without a number always come last.
for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const current = { ascending: 1, descending: -1 }[heading.getAttribute("aria-sort")];
    const order = current ? -current : Number(heading.dataset.order);
    for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order > 0 ? "ascending" : "descending");

    const body = heading.closest("table").tBodies[0];
    const compare = (...rows) => {
      const [a, b] = rows.map((row) => row.cells[heading.cellIndex]);
      if (!("value" in a.dataset)) return order * a.textContent.localeCompare(b.textContent);
      const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value));
      return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : order * (x - y);
    };
    body.append(...[...body.rows].sort(compare));
  });
}
