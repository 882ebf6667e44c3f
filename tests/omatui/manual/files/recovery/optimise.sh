#!/bin/sh
echo '{"iteration": 1, "best": 3}' > state.json
