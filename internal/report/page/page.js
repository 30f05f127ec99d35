'use strict';

// Names come from a run's files, so they enter the page only through textContent.

const ROW_HEIGHT = 18;
const MIN_FRAME_PIXELS = 1;
const MIN_LABEL_PIXELS = 24;
const KERNEL_MARK = ' [kernel]';

function format(value, unit) {
  if (!unit.startsWith('bytes')) {
    return `${Number(value.toPrecision(3))} ${unit}`;
  }
  const power = Math.min(Math.max(Math.floor(Math.log2(Math.abs(value) || 1) / 10), 0), 3);
  return `${(value / 1024 ** power).toFixed(1)} ${['B', 'KiB', 'MiB', 'GiB'][power]}${unit.slice('bytes'.length)}`;
}

function shortName(name) {
  return name.slice(name.split(/[([]/)[0].lastIndexOf('/') + 1);
}

// hue gives all of a package's functions one colour.
function hue(name) {
  let hash = 0;
  for (const character of shortName(name).split('.')[0]) {
    hash = (hash * 31 + character.codePointAt(0)) % 9973;
  }
  return (hash * 47) % 220;
}

// buildTree reverses what flame.go does to flatten a graph.
function buildTree(graph, names) {
  const path = [];
  for (const [name, depth, value, base] of graph.frames) {
    const frame = { name: names[name], depth, value, base, weight: value + base, parent: path[depth - 1], children: [] };
    frame.parent?.children.push(frame);
    path[depth] = frame;
  }
  return path[0];
}

class Flame {
  constructor(card, graph, names) {
    this.graph = graph;
    this.root = this.focus = buildTree(graph, names);
    this.area = card.querySelector('.frames');
    this.search = card.querySelector('input');
    this.matched = card.querySelector('output');
    this.frameOf = new WeakMap();

    const detail = card.querySelector('.detail');
    const onFrame = (act) => (event) => this.frameOf.has(event.target) && act(this.frameOf.get(event.target));
    this.area.addEventListener('click', onFrame((frame) => this.zoom(frame)));
    this.area.addEventListener('mouseover', onFrame((frame) => { detail.textContent = `${frame.name}: ${this.amount(frame)}`; }));
    card.querySelector('button').addEventListener('click', () => this.zoom(this.root));
    card.addEventListener('keydown', (event) => event.key === 'Escape' && this.zoom(this.root));
    card.addEventListener('toggle', () => this.draw());
    this.search.addEventListener('input', () => this.draw());
    window.addEventListener('resize', () => this.draw());
    this.isOpen = () => card.open;
    this.draw();
  }

  zoom(frame) {
    this.focus = frame;
    this.draw();
  }

  amount({ value, base }) {
    const { unit, compared } = this.graph;
    if (compared) {
      return `${format(base, unit)} → ${format(value, unit)}`;
    }
    return `${format(value, unit)}, ${((100 * value) / this.root.value).toFixed(1)}% of all`;
  }

  colour(frame) {
    if (!this.graph.compared) {
      return frame.name.endsWith(KERNEL_MARK) ? 'var(--kernel)' : `hsl(${hue(frame.name)} var(--frame-tone))`;
    }
    const change = (frame.value - frame.base) / frame.weight;
    return `color-mix(in oklab, var(${change > 0 ? '--up' : '--down'}) ${Math.round(100 * Math.abs(change))}%, var(--same))`;
  }

  draw() {
    if (!this.isOpen()) {
      return;
    }
    const wanted = this.search.value.trim().toLowerCase();
    const matches = (frame) => wanted !== '' && frame.parent !== undefined && frame.name.toLowerCase().includes(wanted);
    const pixels = this.area.clientWidth;
    const boxes = document.createDocumentFragment();
    let deepest = 0;

    const addBox = (frame, left, width) => {
      const box = boxes.appendChild(document.createElement('div'));
      Object.assign(box.style, {
        left: `${100 * left}%`, width: `${100 * width}%`, top: `${frame.depth * ROW_HEIGHT}px`, background: this.colour(frame),
      });
      box.textContent = width * pixels >= MIN_LABEL_PIXELS ? shortName(frame.name) : '';
      box.title = `${frame.name}\n${this.amount(frame)}`;
      box.classList.toggle('match', matches(frame));
      box.classList.toggle('caller', frame.depth < this.focus.depth);
      this.frameOf.set(box, frame);
      deepest = Math.max(deepest, frame.depth);
    };
    const addTree = (frame, left) => {
      const width = frame.weight / this.focus.weight;
      if (width * pixels >= MIN_FRAME_PIXELS) {
        addBox(frame, left, width);
        frame.children.reduce((childLeft, child) => childLeft + addTree(child, childLeft), left);
      }
      return width;
    };
    for (let caller = this.focus.parent; caller; caller = caller.parent) {
      addBox(caller, 0, 1);
    }
    addTree(this.focus, 0);
    this.area.replaceChildren(boxes);
    this.area.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;

    // A match inside a match is already counted.
    const outermost = (frame) => (matches(frame) ? [frame] : frame.children.flatMap(outermost));
    const found = outermost(this.root);
    const total = (field) => found.reduce((sum, frame) => sum + frame[field], 0);
    const summary = found.length > 0 ? `Matches: ${this.amount({ value: total('value'), base: total('base') })}` : 'No match';
    this.matched.textContent = wanted === '' ? '' : summary;
  }
}

function makeSortable(table) {
  const headings = [...table.tHead.lastElementChild.cells];
  const body = table.tBodies[0];
  const byName = new Intl.Collator('en', { numeric: true }).compare;
  headings.forEach((heading, column) => heading.addEventListener('click', () => {
    const numeric = body.rows[0]?.cells[column].dataset.v !== undefined;
    const descending = heading.ariaSort ? heading.ariaSort === 'ascending' : numeric;
    const direction = descending ? -1 : 1;
    const rows = [...body.rows].map((row) => ({ row, key: numeric ? row.cells[column].dataset.v : row.cells[column].textContent }));
    // Unknown values go last in both directions.
    rows.sort((a, b) => (a.key === '') - (b.key === '') || direction * (numeric ? a.key - b.key : byName(a.key, b.key)));
    body.replaceChildren(...rows.map(({ row }) => row));
    headings.forEach((other) => { other.ariaSort = null; });
    heading.ariaSort = descending ? 'descending' : 'ascending';
  }));
}

function openTarget(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target instanceof HTMLDetailsElement) {
    target.open = true;
  }
}

const data = JSON.parse(document.getElementById('flame-data').textContent);
for (const graph of data.graphs ?? []) {
  new Flame(document.getElementById(graph.id), graph, data.names);
}
document.querySelectorAll('.sortable').forEach(makeSortable);
document.querySelectorAll('a[href^="#"]').forEach((link) => link.addEventListener('click', () => openTarget(link.hash)));
openTarget(location.hash);
