// Marks become a command or a file for `devtempo exclude`. The browser keeps them until they are applied.
const STORE = `devtempo ${data.experiment}`;
const FILE = `exclusions-${data.experiment}.csv`;
const COLUMNS = ["experiment", "embryo", "well", "field", "action", "from_h", "to_h", "reason"];
const MAX_COMMAND_MARKS = 20;
const nameOf = (embryo) => `${embryo.id}@${embryo.code}`;
const marked = new Map();

function setMark(card, values) {
  marked.get(card)?.remove();
  marked.delete(card);
  card.querySelector(".mark").checked = Boolean(values);
  if (!values) return;
  const form = byId("decision").content.firstElementChild.cloneNode(true);
  for (const input of form.querySelectorAll("[name]")) input.value = values[input.name] ?? input.value;
  form.querySelector("select").addEventListener("input", () => {
    form.querySelector("[name=from]").value = embryoOf.get(card).time[card.querySelector(".time").valueAsNumber];
  });
  form.addEventListener("input", showMarks);
  card.querySelector("header").after(form);
  marked.set(card, form);
}

function valuesOf(form) {
  return Object.fromEntries([...form.querySelectorAll("[name]")].map((input) => [input.name, input.value.trim()]));
}

function decisionOf([card, form]) {
  const [embryo, { what, from, to, reason }] = [embryoOf.get(card), valuesOf(form)];
  const isRange = what.endsWith("frames");
  form.querySelector("[name=from]").parentNode.hidden = !isRange && what !== "dead";
  form.querySelector("[name=to]").parentNode.hidden = !isRange;
  const place = embryo.well ? { well: embryo.well } : { field: embryo.field };
  return {
    experiment: data.experiment,
    ...(what.startsWith("well") ? place : { embryo: nameOf(embryo) }),
    action: isRange || what === "embryo" || what === "well" ? "exclude" : what,
    from_h: isRange || what === "dead" ? from : "",
    to_h: isRange ? to : "",
    reason: reason || byId("reason").value.trim(),
    lacksTime: (isRange && !from && !to) || (what === "dead" && !from),
  };
}

function quoted(text) {
  return /^[\w@.=-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}

function commandOf(decisions) {
  const targets = new Map();
  for (const own of decisions) {
    const call = own.action === "exclude" ? "" : own.action;
    const options = { well: own.well, field: own.field, as: call, from: own.from_h, to: own.to_h, reason: own.reason };
    const typed = Object.entries(options).filter(([, value]) => value).map(([key, value]) => `--${key}=${quoted(value)}`);
    targets.set(typed.join(" "), new Set(targets.get(typed.join(" "))).add(quoted(own.embryo ?? own.experiment)));
  }
  return [...targets].map(([options, names]) => `devtempo exclude ${[...names].join(" ")} ${options}`).join("\n");
}

function csvOf(decisions) {
  // The apostrophe keeps a spreadsheet from running the text.
  const cell = (text = "") => `"${text.replace(/^[=+@-]/, "'$&").replaceAll('"', '""')}"`;
  const rows = decisions.map((own) => COLUMNS.map((name) => cell(own[name])));
  return `\ufeff${[COLUMNS, ...rows].map((row) => row.join(",")).join("\r\n")}\r\n`;
}

function showMarks() {
  const decisions = [...marked].map(decisionOf);
  const lacking = decisions.some((own) => own.lacksTime) ? "the times" : decisions.some((own) => !own.reason) && "a reason";
  const isShort = decisions.length <= MAX_COMMAND_MARKS;
  byId("marks").hidden = !decisions.length;
  byId("n-marked").textContent = `${decisions.length} marked`;
  byId("save").disabled = byId("command").hidden = Boolean(lacking);
  byId("command").value = lacking ? "" : isShort ? commandOf(decisions) : `devtempo exclude ${FILE}`;
  byId("advice").textContent = lacking
    ? `Give ${lacking}. Nothing changes until you run the command that then appears here.`
    : `${isShort ? "Run this, or give the saved file to devtempo exclude" : "Save the file, and run this"}. Then reload.`;
  const marks = [...marked].map(([card, form]) => [storedName(embryoOf.get(card)), valuesOf(form)]);
  stored((storage) => storage.setItem(STORE, JSON.stringify({ marks, reason: marks.length ? byId("reason").value : "" })));
}

// A mark is dropped once its embryo has gained a decision, or was detected anew.
function storedName(embryo) {
  return `${nameOf(embryo)} ${embryo.decisions}`;
}

function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // Some browsers deny it to pages from disk.
  }
}

const kept = stored((storage) => JSON.parse(storage.getItem(STORE)));
const keptMarks = new Map(kept?.marks);
for (const card of cards) {
  setMark(card, keptMarks.get(storedName(embryoOf.get(card))));
  card.querySelector(".mark").addEventListener("input", (event) => {
    setMark(card, event.target.checked ? {} : null);
    showMarks();
  });
}
byId("reason").value = marked.size ? kept.reason : "";
byId("reason").addEventListener("input", showMarks);
byId("command").addEventListener("focus", (event) => event.target.select());
byId("clear").addEventListener("click", () => {
  [...marked.keys()].forEach((card) => setMark(card, null));
  showMarks();
});
byId("save").addEventListener("click", () => {
  const file = new Blob([csvOf([...marked].map(decisionOf))], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: FILE }).click();
});
showMarks();
