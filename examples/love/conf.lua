function love.conf(settings)
  settings.window.title, settings.window.width, settings.window.height = "The lighthouse keeper", 640, 360
  settings.modules.audio, settings.modules.sound, settings.modules.joystick = false, false, false
end
