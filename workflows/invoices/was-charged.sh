# Asks the bank's own record about an invoice. It exits 0 if that was charged, and 10 if it was not.
test -e out/charges.jsonl || exit 10
grep -F "\"id\": \"$1\"" out/charges.jsonl || exit 10
