// The charts of each section, drawn from the answer's own figures.

const embedded = (id) => JSON.parse(document.getElementById(id).textContent);
const data = embedded("document");
const page = embedded("page");
const details = data.command === "tune" ? data.current : data;

const THROUGHPUT = { key: "tokens_per_second", title: "Trained tokens per second", colour: "blue", spell: digits };
const STALENESS = { key: "mean_staleness_steps", title: "Staleness (optimizer steps)", colour: "purple", spell: digits };
const DROPS = { key: "drop_fraction", title: "Samples dropped", colour: "orange", spell: percent };
const STEP_TIME = { key: "seconds_per_step", title: "Seconds per step", colour: "sky", spell: digits };

const valueOf = (point, measure) => point?.summary?.[measure.key].value;
const isBest = (point) => point.index === data.best?.index;

const breaksLimits = (point) => point.within_limits === false;

const limitLegend = (colour) =>
  data.points.some(breaksLimits) ? [{ name: "outside the limits", colour, hollow: true }] : [];

function plotted(point, measure, x, name) {
  const { value, low, high } = point.summary?.[measure.key] ?? {};
  return { x, y: value, low, high, name, hollow: breaksLimits(point) };
}

const PARTS = {
  waiting: ["waiting for samples", "grey"],
  scoring: ["scoring", "yellow"],
  extra_forward: ["extra forward passes", "sky"],
  forward_backward: ["forward and backward", "blue"],
  optimizer: [details.time_per_step?.offloads ? "optimizer and offloading" : "optimizer", "green"],
  weight_sync: [details.time_per_step?.wakes_engines ? "weight sync and waking" : "weight sync", "orange"],
  save: ["save", "purple"],
  evaluation: ["evaluation", "ink"],
  other: ["unexplained", "pink"],
  decode: ["decode", "blue"],
  prefill: ["prefill", "green"],
  paused: ["paused for the trainer", "orange"],
  idle: ["idle", "grey"],
};

/** `times` are [part, seconds]. */
function timeStack(id, title, times, withSeconds = true) {
  const total = times.reduce((sum, [, seconds]) => sum + seconds, 0);
  const shown = times.filter(([, seconds]) => seconds >= 0.0005 * total).map(([key, seconds]) => {
    const [name, colour] = PARTS[key] ?? [key, "grey"];
    return { name: withSeconds ? `${name} ${digits(seconds)} s (${percent(seconds / total)})` : name, colour, share: seconds / total };
  });
  return stack(id, title, shown);
}

function timeCharts() {
  return [["trainer", "The trainer"], ["servers", "The servers"]].map(([stage, title]) =>
    timeStack(stage, title, Object.entries(details.time_per_step[stage])));
}

/** Its rows are a stage's name, its load if it has one, and a detail. */
function pipelinePicture({ rows }) {
  const stage = ({ cells: [name, load, detail], marked }) =>
    html("li", { class: marked ? "limit" : "" },
      html("b", {}, name),
      load && html("span", { class: "load" }, `${load} busy`),
      load && html("div", { class: "gauge" }, styled(html("i", { class: marked ? "orange" : "blue" }), { width: load })),
      html("small", {}, detail),
      marked && html("em", {}, rows.filter((row) => row.marked).length > 1 ? "may limit the run" : "limits the run"));
  return html("ol", { class: "pipeline" }, rows.map(stage));
}

const timeUnit = (end) => (end > 7200 ? ["hours", 3600] : end > 600 ? ["minutes", 60] : ["seconds", 1]);

function timelineCharts() {
  const { timeline } = data.rollouts;
  if (!timeline) return [];
  const [unit, size] = timeUnit(largest(timeline.time_s));
  const line = (name, colour, key) => ({
    name,
    colour,
    line: true,
    points: timeline.time_s.map((time, i) => ({ x: time / size, y: timeline[`${name}_${key}`][i] })),
  });
  return [["in_flight", "Rollouts in flight"], ["ended", "Rollouts that have ended"]].map(([key, title]) =>
    plot(`timeline:${key}`, { title, x: { label: `time (${unit})`, low: 0 }, series: [line("simulated", "blue", key), line("recorded", "orange", key)] }));
}

function seriesCharts() {
  const { series } = details;
  const [unit, size] = timeUnit(largest(series.time_s));
  return [
    ["queue_depth", "Samples in the queue", "blue"],
    ["in_flight", "Rollouts in flight", "green"],
    ["seconds_per_step", STEP_TIME.title, STEP_TIME.colour],
    ["staleness_steps", STALENESS.title, STALENESS.colour],
  ].map(([key, title, colour]) => {
    if (!(largest(series[key]) > 0)) return null;
    // Each value is a mean over its steps, so it holds from their start to their end.
    const points = series[key].flatMap((y, i) => [series.time_s[i - 1] ?? 0, series.time_s[i]].map((time) => ({ x: time / size, y })));
    return plot(key, { title, height: 160, x: { label: `time (${unit})`, low: 0 }, series: [{ colour, line: true, points }] });
  });
}

/** The bins that hold all but the last thousandth of the samples. */
function usedBins({ shares }) {
  let bins = shares.length;
  for (let tail = 0; bins > 1 && (tail += shares[bins - 1]) < 0.001; ) bins--;
  return bins;
}

function regrouped(histogram, width, end) {
  const shares = Array(Math.ceil(end / width)).fill(0);
  histogram.shares.forEach((share, bin) => {
    shares[Math.min(shares.length - 1, Math.floor(((bin + 0.5) * histogram.bin_width) / width))] += share;
  });
  return shares;
}

function sampleCharts() {
  const { staleness_steps: staleness, generated_lengths: generated, trained_lengths: trained } = details.histograms;
  const versions = staleness.bin_width;
  const ages = staleness.shares.slice(0, Math.max(usedBins(staleness), 2)).map((y, bin) => ({ x: bin * versions, y }));
  const end = largest([generated, trained].map((histogram) => usedBins(histogram) * histogram.bin_width));
  const coarsest = Math.max(generated.bin_width, trained.bin_width);
  const width = coarsest * Math.ceil(end / coarsest / 32);
  const lengths = (histogram) =>
    regrouped(histogram, width, end).map((y, bin) => ({
      x: (bin + 0.5) * width,
      y,
      name: `${digits(bin * width)} to ${digits((bin + 1) * width)} tokens`,
    }));
  return [
    plot("staleness_histogram", {
      title: "Share of trained samples, by staleness",
      spell: percent,
      x: { label: "optimizer steps", low: -versions / 2, high: Math.max(ages.length - 0.5, 3.5) * versions, whole: true, inset: 0 },
      series: [{ colour: STALENESS.colour, columns: versions, points: ages }],
    }),
    plot("lengths", {
      title: "Share of samples, by length",
      spell: percent,
      x: { label: "completion tokens", low: 0, high: width * Math.ceil(end / width), inset: 0 },
      series: [
        { name: "generated", colour: "grey", columns: width, points: lengths(generated) },
        { name: "trained on", colour: "blue", line: true, dots: 2.5, points: lengths(trained) },
      ],
    }),
  ];
}

function metricCharts() {
  const key = legend([{ name: "recorded", colour: "orange" }, { name: "simulated, with its 90% band", colour: "blue" }]);
  const charts = Object.entries(data.metrics).map(([name, metric]) => {
    const simulated = metric.steps.map((x, i) => ({ x, y: metric.simulated?.[i], low: metric.low?.[i], high: metric.high?.[i] }));
    const recorded = metric.steps.map((x, i) => ({ x, y: metric.recorded[i], name: `step ${x}` }));
    return plot(`metric:${name}`, {
      title: name,
      height: 150,
      legend: [],
      x: { label: "step", whole: true },
      series: [
        { name: "simulated", colour: "blue", line: true, points: simulated },
        { name: "recorded", colour: "orange", dots: recorded.length > 150 ? 1.1 : 2.2, points: recorded },
      ],
    });
  });
  return [wide(html("figure", {}, key)), ...charts];
}

/** Numbers stand at their value, on a log scale where they are far apart. Anything else stands in its order. */
function optionAxis(name) {
  const values = [...new Set(data.points.map((point) => point.config[name]))];
  if (values.every((value) => known(value) && value >= 0)) {
    const ticks = values.sort((a, b) => a - b);
    const log = ticks[0] > 0 && ticks.at(-1) >= 8 * ticks[0];
    const place = (value) => (known(value) && (log ? value > 0 : value >= 0) ? value : undefined);
    return { label: name + (log ? " (log scale)" : ""), ticks, log, place, inset: 16 };
  }
  const place = (value) => (values.includes(value) ? values.indexOf(value) : undefined);
  return { label: name, ticks: values.map((_, i) => i), spell: (i) => String(values[i]), place, inset: 40 };
}

function curveCharts(name) {
  const x = optionAxis(name);
  const roles = [[data.best, data.limits?.met ? "recommended" : "nearest", "green"], [data.current, "current", "ink"], [data.automatic, "automatic", "faint"]];
  const marks = [];
  for (const [point, role, colour] of roles) {
    const value = point?.config[name];
    if (x.place(value) === undefined) continue;
    const same = marks.find((mark) => mark.value === value);
    if (same) same.roles.push(role);
    else marks.push({ x: x.place(value), value, colour, roles: [role] });
  }
  for (const mark of marks) mark.label = `${mark.roles.join(", ")}: ${mark.value}`;
  const curve = (measure, limit, height) => {
    const points = data.points.filter((point) => !point.off_axis).map((point) => plotted(point, measure, x.place(point.config[name]), `${name}=${point.config[name]}`));
    return plot(measure.key, {
      ...measure,
      x,
      marks,
      height,
      limit: known(limit) ? { y: limit, label: `limit ${measure.spell(limit)}` } : undefined,
      legend: measure === THROUGHPUT ? limitLegend(measure.colour) : [],
      series: [{ colour: measure.colour, line: true, dots: 3.5, points: points.sort((a, b) => a.x - b.x) }],
    });
  };
  return [
    curve(THROUGHPUT, null, 250),
    curve(STALENESS, data.limits?.max_staleness_steps, 250),
    curve(DROPS, data.limits?.max_drop_fraction, 190),
    curve(STEP_TIME, null, 190),
  ];
}

function heatCharts(axes) {
  const spelt = (point, name) => String(point.config[name]);
  const [rows, columns] = axes.map((name) => ({ name, values: [...new Set(data.points.map((point) => spelt(point, name)))] }));
  const place = (point) => JSON.stringify(axes.map((name) => spelt(point, name)));
  const points = new Map(data.points.map((point) => [place(point), point]));
  const maps = [THROUGHPUT, STALENESS, DROPS, STEP_TIME].map((measure) =>
    heatMap(`heat:${measure.key}`, measure.title, measure.colour, rows, columns, (row, column) => {
      const point = points.get(JSON.stringify([row, column]));
      if (!point) return { text: "", role: "" };
      const value = valueOf(point, measure);
      const role = isBest(point) ? "best" : place(point) === place(data.current) ? "now" : "";
      return { value, role, text: point.failure ? "fails" : point.refusal ? "no figure" : measure.spell(value) };
    }));
  const key = [data.best && "A green outline marks the recommended point.", points.has(place(data.current)) && "A dashed outline marks the current settings."];
  const words = key.filter((text) => text).join(" ");
  return [...maps, words && wide(html("figure", {}, html("p", {}, words)))];
}

/** Every point by staleness and throughput, for searches with no one axis to draw. */
function frontCharts() {
  const front = data.front ?? [];
  const name = (point) => point.changes.map((change) => `${change.key}=${change.value}`).join(", ") || "current";
  const placed = (point) => plotted(point, THROUGHPUT, valueOf(point, STALENESS), name(point));
  const split = ({ gpus }) => (gpus.colocated ? `${gpus.training} shared` : `${gpus.training}+${gpus.generation}`);
  // A split is named where the front comes to it.
  const labelled = (point, i, all) => ({ ...placed(point), low: null, label: (i === 0 || split(all[i - 1]) !== split(point)) && split(point) });
  const alone = (point, role, colour) =>
    point?.summary && { name: role, colour, dots: 6, points: [{ ...placed({ changes: [], ...point }), hollow: false }] };
  const others = data.points.filter((point) => point.summary && !front.includes(point.index));
  const series = [
    { name: front.length ? "other points" : "points", colour: front.length ? "grey" : "blue", dots: 3.5, points: others.map(placed) },
    { name: "front", colour: "blue", line: true, dots: 4, points: front.map((index) => data.points[index]).map(labelled) },
    alone(data.current, "current", "ink"),
    alone(data.best, "recommended", "green"),
  ].filter((one) => one && one.points.length > 0);
  const x = { label: STALENESS.title.toLowerCase(), low: 0 };
  const chart = plot("front", { ...THROUGHPUT, x, series, height: 300, legend: [...series, ...limitLegend("blue")] });
  return [chart && wide(chart)];
}

function caseCharts(section) {
  const names = section.tables[0].rows.map((row) => row.cells[0]);
  const rows = (colour, intervalOf) => data.points.map((point, i) => ({ name: names[i], colour, ...intervalOf(point) }));
  const chart = (measure) => bars(measure.key, measure.title, rows(measure.colour, (point) => point.summary?.[measure.key]), measure.spell);
  return [chart(THROUGHPUT), bars("gpu_hours", "GPU-hours", rows("orange", (point) => point.gpu_hours)), chart(STEP_TIME), chart(STALENESS)];
}

function pointCharts() {
  if (data.axes.length === 1) return curveCharts(data.axes[0]);
  return data.axes.length === 2 ? heatCharts(data.axes) : frontCharts();
}

function rungCharts() {
  const lengths = [...new Set(data.rungs.map((rung) => rung.input_tokens))];
  const ticks = [...new Set(data.rungs.map((rung) => rung.concurrency))].sort((a, b) => a - b);
  const x = { label: "requests at once (log scale)", ticks, log: true, inset: 16 };
  const chart = (id, title, figureOf) => {
    const point = (rung) => {
      const [y, margin] = [figureOf(rung), Math.exp(1.645 * rung.error)];
      return { x: rung.concurrency, y, low: y / margin, high: y * margin, name: `${rung.concurrency} at once` };
    };
    const series = lengths.map((tokens, i) => ({
      name: `${digits(tokens)} input tokens`,
      colour: i === 0 ? "blue" : "orange",
      line: true,
      dots: 3.5,
      points: data.rungs.filter((rung) => rung.input_tokens === tokens).map(point),
    }));
    return plot(id, { title, x, series, height: 250 });
  };
  return [
    chart("decode", "Decoded tokens per second", (rung) => rung.decode_tokens_per_second),
    chart("iteration", "Milliseconds between a request's tokens", (rung) => 1000 * rung.iteration_s),
  ];
}

const CHARTS = {
  rungs: rungCharts,
  time: timeCharts,
  series: seriesCharts,
  timeline: timelineCharts,
  samples: sampleCharts,
  metrics: metricCharts,
  points: pointCharts,
  front: frontCharts,
  cases: caseCharts,
};
