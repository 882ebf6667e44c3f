# Blue against orange in place of green against red, on a dark background, with hues from the Okabe-Ito palette.
text: "#e4e4e4 on #141414"
muted: "#969696"
strong: bold
border: "#484848"
focus: "#ffffff"
key: "bold #ffffff"
selected: bold
selected_row: "on #333333"
cursor: reversed
match: "reversed #f0e442"
edge: "#626262"
edge_lit: "#ffffff"
command: "#a9d6f2"
warning: "#f0e442"
added: "#56b4e9"
removed: "#ff7a29"

pending: "#969696"
running: "#ffffff"
succeeded: "#56b4e9"
failed: "#ff7a29"
waiting: "#e08fbc"
reused: "#56b4e9"
fresh: "#f0e442"
supplied: "#a9d6f2"
superseded: "struck #969696"
