def plural(word):
    return word.split(" ")[0] + "s"
