# Light text on its own dark background.
text: "#d5d9e0 on #14171c"
muted: "#8b93a1"
strong: bold
border: "#3d4450"
focus: "#6cb6ff"
key: "bold #6cb6ff"
selected: bold
selected_row: "on #2a3342"
cursor: reversed
match: "reversed #f0b44c"
edge: "#5c6573"
edge_lit: "#6cb6ff"
command: "#a5c8ff"
warning: "#f0b44c"
added: "#6bd089"
removed: "#ff7b72"

pending: "#8b93a1"
running: "#5fd3e0"
succeeded: "#6bd089"
failed: "#ff7b72"
waiting: "#dc9bf5"
reused: "#6bd089"
fresh: "#f0b44c"
supplied: "#a5c8ff"
superseded: "struck #8b93a1"
