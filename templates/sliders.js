// Every answer was worked out in Python. This only looks one up and shows it.
(() => {
  const section = document.getElementById("sliders");
  const all = (selector) => [...section.querySelectorAll(selector)];
  const { knobs, outcomes, curves, texts } = JSON.parse(all("script")[0].textContent);
  const inputs = all("input");

  function show() {
    let index = 0;
    inputs.forEach((input, at) => {
      const { steps } = knobs[at];
      index = index * steps.length + input.valueAsNumber;
      all("output")[at].textContent = steps[input.value];
      input.setAttribute("aria-valuetext", steps[input.value]);
    });
    const [words, curve, x, y] = outcomes[index];
    const [points, ...scale] = curves[curve];
    all("[data-shows]").forEach((element, at) => (element.textContent = texts[words[at]]));
    all(".up span").forEach((element, at) => (element.textContent = scale[at]));
    all("polyline")[0].setAttribute("points", points);
    all("circle")[0].setAttribute("cx", x);
    all("circle")[0].setAttribute("cy", y);
  }

  inputs.forEach((input, at) => (input.max = knobs[at].steps.length - 1));
  section.addEventListener("input", show);
  show();
  section.hidden = false;
})();
