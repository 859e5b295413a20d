def install(patches):
    pass
