# Table 2 of Rushe and Mac Namee (ICASSP 2019): both networks on each of the 15 scenes.
grid:
  config: [paper/cae, paper/wavenet]
  data.scene: every
metric: test/auc_paper
paper:
  data: dcase2017
  results:
    paper/cae:
      beach: 0.69
      bus: 0.79
      cafe/restaurant: 0.69
      car: 0.79
      city_center: 0.75
      forest_path: 0.65
      grocery_store: 0.71
      home: 0.69
      library: 0.59
      metro_station: 0.74
      office: 0.78
      park: 0.70
      residential_area: 0.73
      train: 0.82
      tram: 0.80
    paper/wavenet:
      beach: 0.72
      bus: 0.83
      cafe/restaurant: 0.76
      car: 0.82
      city_center: 0.82
      forest_path: 0.72
      grocery_store: 0.77
      home: 0.69
      library: 0.67
      metro_station: 0.79
      office: 0.78
      park: 0.80
      residential_area: 0.78
      train: 0.84
      tram: 0.87
