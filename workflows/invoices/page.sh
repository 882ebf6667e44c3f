# Stands in for a pager. Each event comes as one line of JSON.
mkdir -p out && cat >> out/pages.jsonl
