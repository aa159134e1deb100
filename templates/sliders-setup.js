// Unpacks the stored sentences and lines for sliders.js, and makes a reset show its answer too.
(() => {
  const section = document.getElementById("sliders");
  const stored = section.querySelector("script");
  const data = JSON.parse(stored.textContent);
  const filled = (text) => {
    if (!Array.isArray(text)) return text;
    const [pattern, ...values] = text;
    return data.patterns[pattern].map((words) => words ?? filled(data.texts[values.shift()])).join("");
  };
  const points = (line) => line.split(" ").map((y, at, all) => [(600 * at) / (all.length - 1), y]).join(" ");
  const curves = data.curves.map(([line, ...scale]) => [points(line), ...scale]);
  stored.textContent = JSON.stringify({ ...data, curves, texts: data.texts.map(filled) });
  section.addEventListener("reset", () => setTimeout(() => section.dispatchEvent(new Event("input"))));
})();
