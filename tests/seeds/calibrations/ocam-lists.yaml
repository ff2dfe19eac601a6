image:
    width: 640
    height: 480
parameter:
    c: 1.01
    d: 0.02
    e: -0.03
    cx: 322
    cy: 238
    coefficients:
        projection: [316.2, 250.0, 98.9]
        unprojection: [200, 0, -0.002]
