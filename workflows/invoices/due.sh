# Prints the invoices of a region that are due by a day, as JSON: due.sh FILE REGION LIMIT DAY
awk -F, -v region="$2" -v limit="$3" -v day="$4" '
  BEGIN { printf "[" }
  NR > 1 && $2 == region && $3 <= day && listed < limit + 0 {
    printf "%s{\"id\": \"%s\", \"cents\": %d, \"card\": \"%s\"}", (listed++ ? ",\n" : ""), $1, $4, $5
  }
  END { print "]" }' "$1"
