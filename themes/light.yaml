# Dark text on its own light background.
text: "#22262c on #fcfcfa"
muted: "#656d78"
strong: bold
border: "#b9c0c9"
focus: "#0b62c4"
key: "bold #0b62c4"
selected: bold
selected_row: "on #dde8f7"
cursor: reversed
match: "reversed #9a5b00"
edge: "#9aa2ad"
edge_lit: "#0b62c4"
command: "#23498f"
warning: "#9a5b00"
added: "#17753a"
removed: "#c4232d"

pending: "#656d78"
running: "#08727f"
succeeded: "#17753a"
failed: "#c4232d"
waiting: "#9330b8"
reused: "#17753a"
fresh: "#9a5b00"
supplied: "#23498f"
superseded: "struck #656d78"
