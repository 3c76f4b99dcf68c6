const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const marked = () => all(".event input:checked");
const slider = byId("threshold");
let hasUnsavedMarks = false;

function showMarks() {
  for (const box of all(".group > header input")) {
    const members = all(".event input", box.closest(".group"));
    box.checked = members.every((member) => member.checked);
    box.indeterminate = !box.checked && members.some((member) => member.checked);
  }
  byId("save").disabled = !marked().length;
  byId("save").textContent = `Save ${marked().length} as normal`;
}

function showThreshold() {
  const steps = JSON.parse(slider.dataset.steps);
  const [threshold, kept] = steps[slider.value];
  const [own, total] = steps[slider.defaultValue];
  const isHigher = threshold > own;
  for (const one of all("[data-score]")) {
    // "inf" is not a number here, so it is never below a threshold.
    one.classList.toggle("dropped", isHigher && Number(one.dataset.score) < threshold);
  }
  for (const group of all(".group")) {
    const left = all(".event:not(.dropped)", group).length;
    group.querySelector(".kept").textContent = isHigher ? `; ${left} kept` : "";
  }
  for (const line of all(".threshold")) {
    const { low, high, margin } = line.dataset;
    const share = Math.log(high / threshold) / Math.log(high / low);
    line.style.top = `${Math.max(0, Number(margin) + (100 - 2 * margin) * share)}%`;
  }
  const unmarked = all(".event.dropped input:not(:checked)").length;
  let outcome = `gave ${count(total, "event")}.`;
  if (isHigher) {
    outcome = `would keep ${kept} of ${total}, and drop ${unmarked} not marked normal.`;
  } else if (threshold < own) {
    outcome = `would give ${count(kept, "event")}. Run detect with it to see them.`;
  }
  byId("outcome").textContent = `${Number(threshold.toPrecision(3))} ${outcome}`;
}

function show() {
  if (byId("save")) showMarks();
  if (slider) showThreshold();
}

function save() {
  const bytes = (box) => Uint8Array.from(atob(box.value), (byte) => byte.charCodeAt(0));
  const lines = ["file,onset_s,offset_s\r\n", ...marked().map(bytes)];
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  link.download = "normal.csv";
  link.click();
  hasUnsavedMarks = false;
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(".group > header input")) {
    for (const box of all(".event input", target.closest(".group"))) box.checked = target.checked;
  }
  hasUnsavedMarks ||= target !== slider;
  show();
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("#save")) save();
  if (target.matches(".marks a")) {
    byId(target.hash.slice(1)).closest("details")?.setAttribute("open", "");
  }
});
addEventListener("beforeunload", (event) => {
  if (hasUnsavedMarks && marked().length) event.preventDefault();
});
addEventListener("pageshow", show); // by then a browser has restored the boxes of a reloaded page
