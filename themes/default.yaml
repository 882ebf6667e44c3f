# Follows the terminal's own palette, so it suits a dark or a light background. It has no blue, which many
# palettes make too dark to read on black.
text: ""
muted: dim
strong: bold
border: dim
focus: cyan
key: bold cyan
selected: bold reversed
selected_row: ""
cursor: reversed
match: reversed yellow
edge: dim
edge_lit: cyan
command: cyan
warning: yellow
added: green
removed: red

pending: dim
running: cyan
succeeded: green
failed: red
waiting: magenta
reused: green
fresh: yellow
supplied: cyan
superseded: dim struck
