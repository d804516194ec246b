// The map on a canvas. A "look" is a sprite without its cell: shape, colour, label and place in the cell.

const INK = "#212529";
const LARGEST_CELL = 72;
const SMALLEST_RULED_CELL = 8;

/** Draws a look `width` pixels wide, centred on (x, y). */
function drawLook(pen, outlines, look, x, y, width) {
  const [outline, labelY, labelHeight] = outlines.shapes[look.shape];
  const line = width >= 8 ? Math.max(1, width / 28) : 0;
  const radius = ((width - line) / 2) * (look.facing === null ? 1 : 0.8);
  const fill = (points, scale, color) => {
    pen.beginPath();
    for (const [across, down] of points) pen.lineTo(x + across * scale, y + down * scale);
    pen.closePath();
    pen.fillStyle = color;
    pen.fill();
  };
  if (look.facing !== null) {
    let pointer = outlines.pointer;
    for (let turn = 0; turn < look.facing; turn++) pointer = pointer.map(([across, down]) => [-down, across]);
    fill(pointer, width / 2, INK);
  }
  if (look.shape === "apple") fill(outlines.stem, radius, "#654321");
  fill(outline, radius, rgb(look.color));
  if (line) {
    Object.assign(pen, { strokeStyle: rgb(look.color, 0.62), lineWidth: line, lineJoin: "round" });
    pen.stroke();
  }
  if (look.shape === "apple") fill(outlines.leaf, radius, "#3a8c3c");
  const size = labelHeight * radius * Math.min(1, 2 / look.label.length);
  if (look.label && size >= 5) {
    const [red, green, blue] = look.color;
    pen.fillStyle = 0.299 * red + 0.587 * green + 0.114 * blue > 140 ? INK : "#fff";
    Object.assign(pen, { font: `bold ${size}px system-ui, sans-serif`, textAlign: "center" });
    pen.fillText(look.label, x, y + labelY * radius + 0.36 * size);
  }
}

function icon(outlines, look) {
  const canvas = html("canvas", { class: "icon", width: 60, height: 60 });
  const pen = canvas.getContext("2d");
  pen.scale(3, 3);
  drawLook(pen, outlines, { ...look, facing: null }, 10, 10, 19);
  return canvas;
}

/** The sprites of one step, from the bottom up, with their centres in cells. */
function spritesAt(recording, episode, step) {
  const numbers = episode.sprites?.[step] ?? [];
  const sprites = [];
  for (let at = 0; at < numbers.length; at += 3) {
    const look = recording.looks[numbers[at]];
    sprites.push({ look, x: numbers[at + 2] + look.x, y: numbers[at + 1] + look.y });
  }
  return sprites;
}

class MapView {
  constructor(canvas, recording, onAgent) {
    Object.assign(this, { canvas, recording, sprites: [], cell: 1 });
    this.masks = recording.masks.map(bytesOf);
    canvas.onclick = (event) => {
      const agent = this.under(event).findLast(({ look }) => look.agent !== null);
      if (agent) onAgent(agent.look.agent);
    };
    canvas.onmousemove = (event) => {
      const looks = this.under(event).map(({ look }) => look);
      canvas.title = looks.map((look) => recording.agents[look.agent]?.name ?? look.name).filter(Boolean).join(", ");
      canvas.style.cursor = looks.some((look) => look.agent !== null) ? "pointer" : "";
    };
  }

  /** The sprites under the pointer, the nearest last. Small cells are hard to hit, so they reach further. */
  under(event) {
    const gap = ({ x, y }) => Math.hypot(x - event.offsetX / this.cell, y - event.offsetY / this.cell);
    const near = this.sprites.filter((sprite) => gap(sprite) <= Math.max(0.55, 10 / this.cell));
    return near.sort((one, other) => gap(other) - gap(one));
  }

  draw(episode, step, agent, singledOut) {
    const [height, width] = episode.size?.[step] ?? [1, 1];
    const room = this.canvas.parentElement.clientWidth - 24;
    const fits = Math.min(room / width, Math.max(320, innerHeight - 290) / height, LARGEST_CELL);
    const cell = (this.cell = fits >= SMALLEST_RULED_CELL ? Math.floor(fits) : fits);
    const density = Math.max(2, Math.ceil(devicePixelRatio));
    Object.assign(this.canvas, { width: width * cell * density, height: height * cell * density });
    this.canvas.style.width = `${width * cell}px`;
    const pen = this.canvas.getContext("2d");
    pen.scale(density, density);
    this.drawGround(pen, episode.ground?.[step] ?? null, height, width);
    const view = singledOut && episode.agents[agent].view[step];
    if (view) this.drawView(pen, view, height, width);
    this.sprites = spritesAt(this.recording, episode, step);
    for (const { look, x, y } of this.sprites) {
      drawLook(pen, this.recording.outlines, look, x * cell, y * cell, Math.max(2, cell * Math.min(look.size, 2)));
    }
    const chosen = singledOut && this.sprites.find(({ look }) => look.agent === agent);
    if (chosen) this.drawName(pen, chosen, this.recording.agents[agent].name, width);
  }

  drawGround(pen, ground, height, width) {
    const cell = this.cell;
    const colors = ground === null ? null : bytesOf(this.recording.grounds[ground]);
    const image = new ImageData(width, height);
    image.data.fill(255);
    for (let at = 0; at < height * width; at++) {
      image.data.set(colors ? colors.subarray(3 * at, 3 * at + 3) : this.recording.paper, 4 * at);
    }
    const small = html("canvas", { width, height });
    small.getContext("2d").putImageData(image, 0, 0);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(small, 0, 0, width * cell, height * cell);
    pen.fillStyle = "rgb(0 0 0 / 0.1)";
    if (cell >= SMALLEST_RULED_CELL) {
      for (let row = 1; row < height; row++) pen.fillRect(0, row * cell - 0.5, width * cell, 1);
      for (let col = 1; col < width; col++) pen.fillRect(col * cell - 0.5, 0, 1, height * cell);
    }
    Object.assign(pen, { strokeStyle: "#96989c", lineWidth: 2 });
    pen.strokeRect(0, 0, width * cell, height * cell);
  }

  /** Shades what the agent does not see. */
  drawView(pen, [top, left, rows, cols, mask], height, width) {
    const shade = new Path2D();
    const rectangle = (...sides) => shade.rect(...sides.map((side) => side * this.cell));
    const [firstRow, firstCol] = [Math.max(top, 0), Math.max(left, 0)];
    const [endRow, endCol] = [Math.min(top + rows, height), Math.min(left + cols, width)];
    rectangle(0, 0, width, height);
    for (let row = firstRow; row < endRow; row++) {
      if (mask === null) rectangle(firstCol, row, Math.max(endCol - firstCol, 0), 1);
      for (let col = firstCol; mask !== null && col < endCol; col++) {
        if (this.masks[mask][(row - top) * cols + col - left]) rectangle(col, row, 1, 1);
      }
    }
    pen.fillStyle = "rgb(40 52 72 / 0.2)";
    pen.fill(shade, "evenodd");
  }

  /** A ring around the chosen agent, and its name beside it. */
  drawName(pen, { look, x, y }, name, width) {
    const cell = this.cell;
    const radius = Math.max(cell * Math.min(look.size, 1) * 0.5 + 3, 7);
    pen.beginPath();
    pen.arc(x * cell, y * cell, radius, 0, 2 * Math.PI);
    Object.assign(pen, { strokeStyle: INK, lineWidth: 2, font: "12px system-ui, sans-serif", textAlign: "left" });
    pen.stroke();
    // Among small cells a name would hide the neighbours.
    if (cell < 36) return;
    const span = Math.min(pen.measureText(name).width, 160) + 8;
    const left = Math.max(0, Math.min(x * cell - span / 2, width * cell - span));
    const top = y * cell - radius >= 16 ? y * cell - radius - 15 : y * cell + radius - 1;
    pen.beginPath();
    pen.roundRect(left, top, span, 16, 4);
    pen.fillStyle = INK;
    pen.fill();
    pen.fillStyle = "#fff";
    pen.fillText(name, left + 4, top + 12, 160);
  }
}
