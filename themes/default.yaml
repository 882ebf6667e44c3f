# Follows the terminal's own palette, so it suits a dark or a light background.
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
command: blue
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
supplied: blue
superseded: dim struck
