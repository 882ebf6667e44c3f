#!/bin/sh
# A pretend bank that is slow to confirm. It files each charge under the key that omatui gives the effect.
set -eu
mkdir -p out
case $1 in
charge)
    echo "sending $CENTS cents for $CUSTOMER to the bank"
    echo "$OMATUI_IDEMPOTENCY_KEY charged $CUSTOMER $CENTS" >> out/bank.log
    sleep 3
    echo "charged $CUSTOMER $CENTS cents"
    ;;
find)
    # Exit 10 tells omatui that the charge did not happen.
    grep -qs "^$OMATUI_IDEMPOTENCY_KEY charged" out/bank.log || exit 10
    echo "charged $CUSTOMER $CENTS cents"
    ;;
refund)
    echo "$OMATUI_IDEMPOTENCY_KEY refunded $CUSTOMER $CENTS" >> out/bank.log
    ;;
esac
