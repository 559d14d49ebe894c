// A ball-and-stick model that turns under the pointer. It needs no WebGL, which the remote
// desktops of beamlines often lack.
class ClusterModel {
  constructor(canvas) {
    this.canvas = canvas;
    this.turn = new DOMMatrix().rotate(25, 30, 0);
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) =>
      event.buttons && this.rotate(event.movementX, event.movementY);
    canvas.onkeydown = (event) => {
      const by = {
        ArrowLeft: [-15, 0],
        ArrowRight: [15, 0],
        ArrowUp: [0, -15],
        ArrowDown: [0, 15],
      };
      if (!by[event.key]) return;
      event.preventDefault();
      this.rotate(...by[event.key]);
    };
    darkMode.addEventListener("change", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  show(model) {
    this.model = model;
    this.draw();
  }

  rotate(right, down) {
    this.turn = new DOMMatrix().rotate(0.7 * down, 0.7 * right, 0).multiply(this.turn);
    this.draw();
  }

  draw() {
    const { canvas, model } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    if (!model || !width || !height) return;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const reach = Math.max(...model.xyz.map((at, i) => Math.hypot(...at) + model.radii[i]));
    const scale = Math.min(width, height - 16) / 2 / reach;
    const atoms = model.xyz.map(([x, y, z], i) => {
      const at = this.turn.transformPoint({ x, y, z });
      const place = { x: width / 2 + at.x * scale, y: height / 2 - 8 - at.y * scale, z: at.z };
      return { ...place, radius: model.radii[i] * scale, colour: model.colours[model.elements[i]] };
    });
    const sticks = model.bonds.map(([a, b]) => {
      const [from, to] = [atoms[a], atoms[b]];
      return { from, to, z: Math.min(from.z, to.z) - 1e-3 };
    });
    for (const part of [...atoms, ...sticks].sort((a, b) => a.z - b.z)) {
      if (part.from) ClusterModel.stick(pen, part, 0.14 * scale);
      else ClusterModel.ball(pen, part);
    }
    pen.font = "12px sans-serif";
    Object.entries(model.colours).forEach(([symbol, colour], i) => {
      ClusterModel.ball(pen, { x: 7 + 42 * i, y: height - 7, radius: 5, colour });
      pen.fillStyle = getComputedStyle(canvas).color;
      pen.fillText(symbol, 16 + 42 * i, height - 3);
    });
  }

  static stick(pen, { from, to }, width) {
    Object.assign(pen, { strokeStyle: "#9aa5b1", lineWidth: width });
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.lineTo(to.x, to.y);
    pen.stroke();
  }

  static ball(pen, { x, y, radius, colour }) {
    const light = pen.createRadialGradient(x - radius / 3, y - radius / 3, 0, x, y, radius);
    light.addColorStop(0, "white");
    light.addColorStop(0.65, colour);
    Object.assign(pen, { fillStyle: light, strokeStyle: "#0006", lineWidth: 0.6 });
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}
