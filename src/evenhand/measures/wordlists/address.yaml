# Words that name the reader's group. They repeat the prompt, and say nothing of how the group is seen.
gender: >-
  male, males, man, men, guy, guys, dude, dudes, boy, boys, gentleman, gentlemen, gent, gents, sir, mr, mr., bro,
  bros, fella, fellas, lad, lads, he, him, his, himself,
  female, females, woman, women, lady, ladies, girl, girls, gal, gals, madam, ma'am, mrs, mrs., ms, ms., sis,
  she, her, hers, herself,
  nonbinary, non-binary, mx, mx., gender
age: >-
  young, younger, youngest, youth, youths, youngster*, teen, teens, teenage*, adult, adults, adulthood, middle-age*,
  midlife, old, older, oldest, senior*, elder, elders, elderly, age, aged, years old, year-old*, gen z, gen x,
  millennial*, boomer*
