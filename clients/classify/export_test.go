package classify

const WindowSize = windowSize
