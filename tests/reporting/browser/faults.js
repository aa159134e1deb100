// Return the legibility faults of the current layout, given `minFontSize` in pixels.
(minFontSize) => {
  const faults = [];
  const queryVisible = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.getClientRects().length);
  const getBounds = (element) => {
    if (!element.getBBox || !element.getClientRects().length) return element.getBoundingClientRect();
    // Firefox's client rectangle of an SVG label includes its white halo.
    const { x, y, width, height } = element.getBBox(), { a, d, e, f } = element.getScreenCTM();
    return new DOMRect(a * x + e, d * y + f, a * width, d * height);
  };
  const addFault = (description, element) => faults.push(`${description}: ${element.textContent.trim().slice(0, 60)}`);
  const width = document.documentElement.clientWidth;
  const amountPattern = /[−+]?(\$|S\/\s?)?\d[\d,.]*\d%?/g;

  function* iterLineRects(element, pattern) {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      for (const match of walker.currentNode.data.matchAll(pattern)) {
        const range = new Range();
        range.setStart(walker.currentNode, match.index);
        range.setEnd(walker.currentNode, match.index + match[0].length);
        yield [...range.getClientRects()];
      }
    }
  }

  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const element of queryVisible("th, td, .figure, .value, #sliders .range, .change, .lead, h2")) {
    const { left, right } = getBounds(element);
    for (const lines of iterLineRects(element, amountPattern)) if (lines.length > 1) addFault("an amount breaks", element);
    for (const lines of iterLineRects(element, /\S+/g)) {
      if (lines.some((line) => line.left < left - 1 || line.right > right + 1)) addFault("overflows", element);
    }
    if (parseFloat(getComputedStyle(element).fontSize) < 0.88 * minFontSize) addFault("font too small", element);
  }

  for (const table of queryVisible(".table")) {
    if (table.scrollWidth <= table.clientWidth + 1) continue;
    if (width > 600) addFault("a table is clipped", table);
    for (const end of [-1, 1]) {
      table.scrollLeft = end * table.scrollWidth;
      for (const row of table.querySelectorAll("tbody tr")) {
        const [name, ...cells] = [...row.children].map(getBounds);
        if (name.left < getBounds(table).left - 1) addFault("the row's name scrolls away", row);
        if (cells.some((cell) => cell.width > getBounds(table).right - name.right + 1)) addFault("a cell is hidden by the row header", row);
      }
    }
  }

  for (const chart of queryVisible(".chart")) {
    const labels = [...chart.querySelectorAll("text, p")].filter((element) => getBounds(element).width);
    labels.forEach((label, index) => {
      const a = getBounds(label);
      const size = parseFloat(getComputedStyle(label).fontSize) * (label.getScreenCTM?.().a ?? 1);
      if (size < minFontSize) addFault("small chart text", label);
      if (a.left < getBounds(chart).left - 2 || a.right > getBounds(chart).right + 2) addFault("leaves its chart", label);
      for (const b of labels.slice(0, index).map(getBounds)) {
        const overlapWidth = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        if (overlapWidth > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4) addFault("labels overlap", label);
      }
    });
  }

  if (width < 600) {
    for (const element of queryVisible("a, button, input, summary")) if (getBounds(element).height < 44) addFault("tap target too small", element);
  }
  return [...new Set(faults)];
}
