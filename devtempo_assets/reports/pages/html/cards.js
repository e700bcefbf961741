// Each embryo's pictures, slider and plot. A card holds pictures only while it is near the screen.
const data = JSON.parse(document.getElementById("data").textContent);
const cards = [...document.querySelectorAll(".card")];
const embryoOf = new Map(cards.map((card, index) => [card, data.embryos[index]]));
const byId = (id) => document.getElementById(id);
const PLOT = { left: 38, right: 320, top: 6, bottom: 92 };

function nearest(values, wanted) {
  return values.reduce((best, value, i) => (Math.abs(value - wanted) < Math.abs(values[best] - wanted) ? i : best), 0);
}

function showTile(figure, file, index, caption) {
  const [tile, label] = figure.children;
  tile.style.backgroundImage = file ? `url("${file}")` : "";
  const [column, row] = [index % data.across, Math.floor(index / data.across)];
  tile.style.backgroundPosition = `${-data.tile * column}px ${-data.tile * row}px`;
  label.textContent = label.title = caption;
}

function showFrame(card) {
  const embryo = embryoOf.get(card);
  const frame = card.querySelector(".time").valueAsNumber;
  const [own, reference] = card.querySelector(".pair").children;
  const [time, stage, note] = [embryo.time[frame], embryo.stage[frame], data.notes[embryo.note[frame]]];
  const age = embryo.start === null ? "" : `, age ${(embryo.start + time).toFixed(1)} hpf`;
  const looks = stage === null ? "no stage" : `stage ${stage.toFixed(1)} hpf`;
  showTile(own, embryo.file, frame, `${time.toFixed(1)} h${age}\n${looks}`);
  card.querySelector(".now")?.setAttribute("transform", `translate(${xOf(time)})`);
  if (stage === null) return showTile(reference, null, 0, note);
  for (const sheet of data.references[embryo.model] ?? []) {
    const index = nearest(sheet.stage, stage);
    if (sheet.ids[index] !== embryo.id && Math.abs(sheet.stage[index] - stage) <= sheet.slack) {
      return showTile(reference, sheet.file, index, `Reference, ${sheet.stage[index].toFixed(1)} hpf\n${note}`);
    }
  }
  showTile(reference, null, 0, `No reference picture\n${note}`);
}

function xOf(time) {
  return PLOT.left + ((PLOT.right - PLOT.left) * time) / (data.lastHour || 1);
}

function ticks(top) {
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000].find((own) => top / own < 5.5) ?? top;
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, i) => +(i * step).toFixed(1));
}

// One scale for all, so that a slow embryo looks slow.
const topStage = data.embryos.reduce((top, own) => Math.max(top, ...own.stage, ...own.high), 1);

function plotCourse(card) {
  const embryo = embryoOf.get(card);
  const yOf = (stage) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * Math.max(stage, 0)) / topStage;
  // A line of no length still shows its round cap, so a lone frame is a dot.
  const line = (keeps) => embryo.time.map((time, i) => {
    return keeps(i) ? `${i && keeps(i - 1) ? "L" : "M"}${xOf(time)},${yOf(embryo.stage[i])}h0` : "";
  }).join("");
  const step = (PLOT.right - PLOT.left) / embryo.time.length;
  const band = embryo.time.map((time, i) => {
    if (embryo.stage[i] === null) return "";
    return `M${xOf(time)},${yOf(embryo.low[i] ?? 0)}V${yOf(embryo.high[i] ?? topStage)}`;
  }).join("");
  const end = Math.min(data.lastHour, topStage - embryo.start);
  const pace = embryo.start === null || end < 0 ? "" : `M${xOf(0)},${yOf(embryo.start)}L${xOf(end)},${yOf(embryo.start + end)}`;
  // Only numbers enter this markup.
  card.querySelector(".course").innerHTML = `
    <path d="${band}" stroke="#cfe4f1" stroke-width="${Math.min(step * 1.1, 12)}"/>
    <path d="M${PLOT.left},${PLOT.top}V${PLOT.bottom}H${PLOT.right}" stroke="#888"/>
    <path d="${pace}" stroke="#444" stroke-dasharray="1 3"/>
    <path d="${line((i) => embryo.stage[i] !== null)}" stroke="#999" stroke-width="2" stroke-linecap="round"/>
    <path d="${line((i) => embryo.used[i])}" stroke="#0072b2" stroke-width="2" stroke-linecap="round"/>
    ${embryo.death === null ? "" : `<text x="${xOf(embryo.death)}" y="${PLOT.bottom - 3}" text-anchor="middle">†</text>`}
    <path class="now" d="M0,${PLOT.top}V${PLOT.bottom}" stroke="#d55e00"/>
    ${ticks(data.lastHour).map((at) => `<text x="${xOf(at)}" y="104" text-anchor="middle">${at}</text>`).join("")}
    ${ticks(topStage).map((at) => `<text x="34" y="${yOf(at) + 4}" text-anchor="end">${at}</text>`).join("")}
    <text x="179" y="117" text-anchor="middle">Time (h)</text>
    <text transform="translate(9 50) rotate(-90)" text-anchor="middle">Stage (hpf)</text>`;
}

const near = new Set();
const observer = new IntersectionObserver((entries) => {
  for (const { target: card, isIntersecting } of entries) {
    if (isIntersecting) {
      near.add(card);
      plotCourse(card);
      showFrame(card);
    } else if (near.delete(card)) {
      card.querySelectorAll(".tile").forEach((tile) => (tile.style.backgroundImage = ""));
    }
  }
}, { rootMargin: "600px" });

for (const card of cards) {
  card.dataset.words = [card.id, ...[...card.querySelectorAll("p")].map((p) => p.textContent)].join(" ").toLowerCase();
  card.querySelector(".time").addEventListener("input", () => showFrame(card));
  observer.observe(card);
}

function moveAll() {
  const time = byId("all").valueAsNumber;
  byId("all-time").value = `${time.toFixed(1)} h`;
  for (const card of cards) card.querySelector(".time").value = nearest(embryoOf.get(card).time, time);
  near.forEach(showFrame);
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  for (const card of cards) {
    const isWanted = !byId("only-flagged").checked || card.classList.contains("flagged");
    card.hidden = !(isWanted && words.every((word) => card.dataset.words.includes(word)));
  }
  byId("n-shown").textContent = `${cards.filter((card) => !card.hidden).length} of ${cards.length}`;
}

byId("all").addEventListener("input", moveAll);
byId("search").addEventListener("input", filter);
byId("only-flagged").addEventListener("input", filter);
// Most is to be seen late.
byId("all").value = 0.75 * data.lastHour;
moveAll();
filter();
