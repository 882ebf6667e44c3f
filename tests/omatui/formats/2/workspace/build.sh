echo "the app" > app.txt
