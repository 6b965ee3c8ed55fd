for (const slider of document.querySelectorAll("input[type=range]")) {
  const planes = slider.parentElement.querySelectorAll(".plane");
  slider.oninput = () => planes.forEach((plane, number) => (plane.hidden = number != slider.value));
}

// Without WebGL the still stays in view.
const packed = document.getElementById("viewer");
if (packed && document.createElement("canvas").getContext("webgl")) {
  const bytes = Uint8Array.from(atob(packed.textContent), (letter) => letter.charCodeAt(0));
  const script = document.createElement("script");
  script.text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(script);
  const axis = { visible: false };
  for (const figure of document.querySelectorAll(".scene")) {
    const layout = {
      paper_bgcolor: "#14171c",
      margin: { l: 0, r: 0, t: 0, b: 0 },
      legend: { x: 0, y: 1, font: { color: "white" }, bgcolor: "rgba(0,0,0,0)" },
      scene: {
        aspectmode: "data", dragmode: "orbit", xaxis: { ...axis }, yaxis: { ...axis }, zaxis: { ...axis },
        camera: { eye: { x: 0, y: -2.4, z: 0.65 } },
      },
    };
    const traces = JSON.parse(figure.querySelector("script").textContent);
    await Plotly.newPlot(figure.querySelector(".view"), traces, layout, { displayModeBar: false, responsive: true });
  }
}
