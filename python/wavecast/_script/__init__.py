"""The Python half of `wavecast run`: runs a training script, and prints one of its updates.

    command      reads the options, and puts the parts below together
    launch       runs the script as `python` would
    watchdog     says what is awaited, and gives up in time
    ending       leaves the process from wherever the script is
    guard        keeps the script from changing checkpoints, here or elsewhere
    distributed  is torchrun and the other ranks, and learns the layout
    updates      tells when the optimizers have finished an update
    captured     records updates on a capture's pretend GPU, with `cuda`, `weights` and `steady`
    tracked      measures them on a real one
    loaders      times the script's data loader

The process ends with the script, so no patch is ever undone.
"""
